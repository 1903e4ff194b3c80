-- length
SELECT sum(length(note)) FROM facts;
-- trim_pad
SELECT max(lpad(trim(code, 'it'), 16, '0')) FROM facts;
-- strpos
SELECT sum(strpos(note, 'tuff')) FROM facts;
-- ilike
SELECT count(*) FILTER (note ILIKE '%LAVA%') FROM facts;
-- like_one_character
SELECT count(*) FILTER (note LIKE 'l_va%1_') FROM facts;
-- left_right
SELECT max(left(note, 3) || right(note, 3)) FROM facts;
-- concat_ws
SELECT max(length(concat_ws('-', city, code, holes))) FROM facts;
-- split_list
SELECT sum(len(string_split(note, ' '))) FROM facts;
-- md5
SELECT max(md5(code)) FROM facts;
-- regex_replace
SELECT sum(length(regexp_replace(note, '[0-9]+', '#'))) FROM facts;
-- regex_replace_all
SELECT sum(length(regexp_replace(note, '[aeiou]', '', 'g'))) FROM facts;
-- text_to_integer
SELECT sum(right(code, 8)::BIGINT) FROM facts;
-- decimal_to_text_and_back
SELECT sum(amount::VARCHAR::DECIMAL(12, 2)) FROM facts;
-- wide_to_text
SELECT max(length(wide::VARCHAR)) FROM facts;
-- double_to_text_and_back
SELECT max(x::VARCHAR::DOUBLE) FROM facts;
-- timestamp_to_text_and_back
SELECT max(moment::VARCHAR::TIMESTAMP) FROM facts;
-- strftime
SELECT max(strftime(moment, '%d %b %Y %H:%M')) FROM facts;
-- strptime
SELECT max(strptime(strftime(moment, '%d/%m/%Y %H:%M:%S'), '%d/%m/%Y %H:%M:%S')) FROM facts;
-- date_fields
SELECT sum(year(moment) + month(moment) + dayofweek(moment) + hour(moment)) FROM facts;
-- date_diff
SELECT sum(date_diff('month', day, moment)) FROM facts;
-- add_months
SELECT max(moment + INTERVAL 1 MONTH) FROM facts;
-- add_days_by_row
SELECT max(day + to_days(k1k)) FROM facts;
-- time_bucket
SELECT max(time_bucket(INTERVAL 15 MINUTE, moment)) FROM facts;
-- time_zone
SELECT max(timezone('Europe/Paris', moment)) FROM facts;
-- round_double
SELECT sum(round(x, 2)) FROM facts;
-- round_decimal
SELECT sum(round(amount, 1)) FROM facts;
-- round_wide
SELECT sum(round(wide, 1)) FROM facts;
-- wide_to_double
SELECT sum(wide / 3) FROM facts;
-- least_nullif
SELECT sum(least(holes, k1k) + nullif(k10, 3)) FROM facts;
-- variance
SELECT stddev(x), var_pop(amount) FROM facts;
-- quantile_list
SELECT quantile_cont(amount, [0.1, 0.5, 0.9]) FROM facts;
-- mode
SELECT mode(least(k100k, 99990)) FROM facts;
-- list_functions
SELECT sum(list_sum([k10, k1k, holes]) + [k10, k1k][2]) FROM facts;
-- struct_field
SELECT sum({'a': k1k, 'b': code}.a) FROM facts;
-- variance_many_groups
SELECT sum(v) FROM (SELECT stddev(x) AS v FROM facts GROUP BY ref);
-- string_agg
SELECT sum(v) FROM (SELECT length(string_agg(code, ',')) AS v FROM facts GROUP BY k1k);
-- list
SELECT sum(v) FROM (SELECT len(list(id)) AS v FROM facts GROUP BY k100k);
-- first
SELECT sum(v) FROM (SELECT first(k1k + 1) AS v FROM facts GROUP BY k1k);
-- bool_and_bits
SELECT sum(v) FROM (SELECT bit_xor(id) + bool_or(x > 2)::INT AS v FROM facts GROUP BY k1k);
-- median_many_groups
SELECT sum(v) FROM (SELECT median(amount) AS v FROM facts GROUP BY ref);
-- list_keys
SELECT sum(v) FROM (SELECT count(*) AS v FROM facts GROUP BY [k10, k1k]);
