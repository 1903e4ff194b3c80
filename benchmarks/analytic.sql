-- window_three_functions
SELECT max(n), max(r), sum(d) FROM (
  SELECT row_number() OVER w n, dense_rank() OVER w r, amount - lag(amount) OVER w d
  FROM facts WINDOW w AS (PARTITION BY city ORDER BY id));
-- window_running_float
SELECT round(max(s)) FROM (SELECT sum(x) OVER (PARTITION BY k10 ORDER BY id) s FROM facts);
-- window_range_of_days
SELECT sum(n) FROM (
  SELECT count(*) OVER (PARTITION BY k1k ORDER BY day RANGE INTERVAL 30 DAY PRECEDING) n FROM facts);
-- window_wide_min
SELECT sum(m) FROM (
  SELECT min(amount) OVER (ORDER BY id ROWS BETWEEN 50000 PRECEDING AND 50000 FOLLOWING) m
  FROM facts);
-- window_moving_deviation
SELECT round(avg(s), 6) FROM (
  SELECT stddev(x) OVER (PARTITION BY k1k ORDER BY id ROWS 50 PRECEDING) s FROM facts);
-- window_moving_median
SELECT sum(m) FROM (
  SELECT median(k100k) OVER (PARTITION BY k10 ORDER BY id ROWS 1000 PRECEDING) m FROM facts);
-- window_running_distinct
SELECT sum(n) FROM (SELECT count(DISTINCT k100k) OVER (PARTITION BY k10 ORDER BY id) n FROM facts);
-- window_fill_gaps
SELECT sum(v) FROM (
  SELECT last_value(holes IGNORE NULLS) OVER (PARTITION BY k1k ORDER BY id) v FROM facts);
-- window_share_of_group
SELECT round(max(s), 6) FROM (SELECT amount / sum(amount) OVER (PARTITION BY city) s FROM facts);
-- distinct_on
SELECT sum(amount) FROM (SELECT DISTINCT ON (k100k) amount FROM facts ORDER BY k100k, id);
-- cube
SELECT count(*), sum(s) FROM (SELECT sum(amount) s FROM facts GROUP BY CUBE (k10, city, holes));
-- rollup_many_groups
SELECT count(*), sum(s) FROM (SELECT sum(amount) s FROM facts GROUP BY ROLLUP (k10, k1k, day));
-- intersect_all
SELECT count(*) FROM (SELECT ref FROM facts INTERSECT ALL SELECT gaps FROM facts);
-- except
SELECT count(*) FROM (SELECT code FROM facts EXCEPT SELECT code FROM dims WHERE tier = 1);
-- row_not_in
SELECT count(*) FROM facts WHERE (ref, k10) NOT IN (SELECT key, tier FROM dims);
-- lateral_top
SELECT sum(amount) FROM dims,
  LATERAL (SELECT amount FROM facts WHERE ref = key ORDER BY id LIMIT 2) WHERE tier < 3;
-- asof
SELECT count(*), sum(weight) FROM facts ASOF JOIN dims ON k10 = tier AND ref >= key;
-- shared_cte
WITH totals AS (SELECT ref, sum(amount) s FROM facts GROUP BY ref)
SELECT count(*) FROM totals WHERE s > (SELECT avg(s) FROM totals);
-- recursion_wide
WITH RECURSIVE reach(k) AS (SELECT 1::BIGINT UNION SELECT id // 10 FROM reach JOIN facts ON ref = k)
SELECT count(*) FROM reach;
-- recursion_deep
WITH RECURSIVE walk(k, n) AS (
  SELECT 1::BIGINT, 0 UNION ALL SELECT bucket, n + 1 FROM walk JOIN dims ON key = k WHERE n < 300)
SELECT sum(k) FROM walk;
-- series
SELECT sum(i % 7) FROM range(50000000) r(i);
-- unnest
SELECT sum(v) FROM (SELECT unnest([k10, k1k, k100k]) v FROM facts);
