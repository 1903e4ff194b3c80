-- Each case follows a line with its name. Most reduce their result, so that it is the operator
-- that is timed and not the transfer.

-- group_10
SELECT k10, count(*), sum(amount), avg(x) FROM facts GROUP BY k10;
-- group_1k
SELECT k1k, count(*), min(x), max(amount) FROM facts GROUP BY k1k;
-- group_100k
SELECT k100k, count(*), sum(amount) FROM facts GROUP BY k100k;
-- group_unique
SELECT max(n), max(total) FROM (SELECT count(*) n, sum(amount) total FROM facts GROUP BY id);
-- group_sparse_keys
SELECT count(*), max(total) FROM (SELECT sum(amount) total FROM facts GROUP BY sparse);
-- group_few_strings
SELECT city, count(*), sum(amount) FROM facts GROUP BY city;
-- group_many_strings
SELECT count(*), max(n) FROM (SELECT count(*) n FROM facts GROUP BY code);
-- group_compound
SELECT count(*), max(total) FROM (SELECT sum(amount) total FROM facts GROUP BY k1k, city, k10);
-- group_float_key
SELECT count(*), max(n) FROM (SELECT count(*) n FROM facts GROUP BY round(x, 2));
-- group_skewed
SELECT max(n), count(*) FROM (SELECT floor(pow(1e6, amount::DOUBLE / 1e4)) AS k, count(*) AS n FROM facts GROUP BY k);
-- group_mixed_keys
SELECT max(n), count(*) FROM (SELECT sparse, k10, substr(note, 1, 4), count(*) AS n FROM facts GROUP BY ALL);
-- group_nulls
SELECT holes, count(*), count(gaps), sum(gaps) FROM facts GROUP BY holes;
-- group_rollup
SELECT k10, city, sum(amount), count(*) FROM facts GROUP BY ROLLUP (k10, city);
-- group_statistics
SELECT k1k, stddev_samp(x), corr(x, k100k) FROM facts GROUP BY k1k;
-- group_string_extremes
SELECT k1k, min(code), max(note) FROM facts GROUP BY k1k;
-- group_arg_max
SELECT k100k, arg_max(id, x) FROM facts GROUP BY k100k;
-- distinct_rows
SELECT count(*) FROM (SELECT DISTINCT k100k, k10 FROM facts);
-- distinct_count
SELECT k10, count(DISTINCT ref) FROM facts GROUP BY k10;
-- distinct_counts
SELECT city, count(DISTINCT k100k), count(DISTINCT day) FROM facts GROUP BY city;
-- distinct_strings
SELECT count(DISTINCT code) FROM facts;
-- median
SELECT median(x) FROM facts;
-- quantiles_by_group
SELECT k1k, median(x), quantile_cont(x, 0.9) FROM facts GROUP BY k1k;
-- window_rank
SELECT sum(r) FROM (SELECT rank() OVER (PARTITION BY k1k ORDER BY amount) r FROM facts);
-- window_best_of_group
SELECT count(*), sum(amount) FROM (
  SELECT amount FROM facts QUALIFY row_number() OVER (PARTITION BY k100k ORDER BY id) <= 2);
-- window_running_sum
SELECT max(s) FROM (SELECT sum(amount) OVER (PARTITION BY k100k ORDER BY id) s FROM facts);
-- window_moving_max
SELECT sum(m) FROM (
  SELECT max(amount) OVER (PARTITION BY k10 ORDER BY id ROWS 100 PRECEDING) m FROM facts);
-- window_lag
SELECT sum(abs(d)) FROM (SELECT amount - lag(amount) OVER (ORDER BY id) d FROM facts);
-- window_whole_group
SELECT count(*) FROM (SELECT x, avg(x) OVER (PARTITION BY k1k) mean FROM facts) WHERE x > mean + 1;
-- sort_integers
SELECT id, amount FROM facts ORDER BY id;
-- sort_floats
SELECT id FROM facts ORDER BY x DESC;
-- sort_strings
SELECT id FROM facts ORDER BY code, id;
-- sort_compound
SELECT id FROM facts ORDER BY city, holes NULLS FIRST, day DESC, id;
-- top_n
SELECT * FROM facts ORDER BY x DESC LIMIT 100;
-- top_n_ties
SELECT id, note FROM facts ORDER BY k10 % 2, x LIMIT 100;
-- top_n_strings
SELECT id, note FROM facts ORDER BY note, id LIMIT 100;
-- join_small
SELECT tier, sum(amount) FROM facts JOIN dims ON k1k = key GROUP BY tier;
-- join_medium
SELECT tier, sum(amount * weight) FROM facts JOIN dims ON ref = key GROUP BY tier;
-- join_large
SELECT count(*), sum(a.amount - b.amount) FROM facts a JOIN facts b ON a.id = b.seq;
-- join_sparse_keys
SELECT count(*), sum(weight) FROM facts f JOIN dims d ON f.sparse = d.sparse;
-- join_strings
SELECT count(*), sum(weight) FROM facts f JOIN dims d ON f.code = d.code;
-- join_compound
SELECT count(*), sum(weight) FROM facts JOIN dims ON ref = key AND k10 = tier;
-- join_many_to_many
SELECT count(*), sum(weight) FROM facts JOIN dims ON k100k = bucket WHERE k10 < 3;
-- join_left
SELECT count(*), count(weight) FROM facts LEFT JOIN dims ON gaps = key;
-- join_full
SELECT count(*), count(id), count(key) FROM facts FULL JOIN dims ON ref + 1000 = key;
-- join_semi
SELECT count(*) FROM dims WHERE key IN (SELECT ref FROM facts WHERE x > 2);
-- join_anti
SELECT count(*) FROM facts WHERE NOT EXISTS (FROM dims WHERE key = ref AND tier < 5);
-- join_not_in
SELECT count(*) FROM facts WHERE gaps NOT IN (SELECT key FROM dims WHERE tier = 1);
-- join_range
SELECT key, count(*) FROM facts JOIN dims ON k1k BETWEEN key * 50 AND key * 50 + 70
WHERE key < 20 GROUP BY key;
-- join_band
SELECT count(*), sum(weight) FROM facts JOIN dims ON ref BETWEEN key AND key + tier WHERE weight = 1;
-- join_overlap
SELECT count(*) FROM facts JOIN dims ON ref <= key + tier AND ref + k10 >= key WHERE weight = 1;
-- join_correlated
SELECT count(*) FROM facts f WHERE amount = (SELECT max(amount) FROM facts WHERE k100k = f.k100k);
-- set_union
SELECT count(*) FROM (SELECT ref FROM facts UNION SELECT key * 2 FROM dims);
-- set_intersect
SELECT count(*) FROM (SELECT code FROM facts INTERSECT SELECT code FROM dims WHERE tier < 5);
-- set_except_all
SELECT count(*) FROM (SELECT k100k FROM facts EXCEPT ALL SELECT bucket FROM dims);
-- text_like
SELECT count(*) FROM facts WHERE note LIKE '%ash%tuff%';
-- text_case
SELECT count(*) FROM facts WHERE upper(note) LIKE 'LAVA%';
-- text_concat
SELECT sum(length(city || '/' || code)) FROM facts;
-- text_substring
SELECT substring(code, 6, 2), count(*) FROM facts GROUP BY 1;
-- text_replace
SELECT sum(length(replace(note, 'ash', 'cinder'))) FROM facts;
-- text_split
SELECT split_part(note, ' ', 2), count(*) FROM facts GROUP BY 1;
-- text_from_number
SELECT max(length(amount::VARCHAR)), max(length(id::VARCHAR)) FROM facts;
-- regex_match
SELECT count(*) FROM facts WHERE regexp_matches(note, '^(ash|lava) .*[0-4]7$');
-- regex_extract
SELECT max(regexp_extract(note, '([0-9]+)$', 1)) FROM facts;
-- date_parts
SELECT year(moment), month(moment), dayofweek(moment), count(*) FROM facts GROUP BY ALL;
-- date_trunc
SELECT date_trunc('week', moment), sum(amount) FROM facts GROUP BY 1;
-- date_arithmetic
SELECT count(*) FROM facts WHERE day + INTERVAL 1 MONTH > moment;
-- date_format
SELECT strftime(day, '%Y-%m'), count(*) FROM facts GROUP BY 1;
-- decimal_wide_sum
SELECT k10, sum(wide), max(wide) FROM facts GROUP BY k10;
-- decimal_wide_product
SELECT sum(wide * amount) FROM facts;
-- math
SELECT sum(sqrt(abs(x)) + ln(k1k + 1)), sum(id % 7) FROM facts;
-- conditional
SELECT sum(CASE WHEN k10 < 3 THEN amount WHEN x > 0 THEN 1 END), sum(coalesce(gaps, holes, 0))
FROM facts;
-- filter_in_list
SELECT count(*) FROM facts WHERE k100k IN (3, 141, 592, 6535, 8979, 32384, 62643, 38327, 95028);
-- filter_nulls
SELECT count(*), sum(amount) FROM facts WHERE gaps IS NULL AND holes > 50;
-- look_up_sorted
SELECT * FROM facts WHERE seq = 54321;
-- look_up_unsorted
SELECT * FROM facts WHERE id = 54321;
-- look_up_string
SELECT id FROM facts WHERE code = 'item-00004321';
