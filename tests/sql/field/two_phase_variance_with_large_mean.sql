CREATE TABLE clock (site INTEGER, tick DOUBLE);
INSERT INTO clock SELECT CASE WHEN i = 399 THEN 9 ELSE i % 3 END, 1700000000 + (i * 7) % 11 FROM
  range(400) r(i);

SELECT site, round(var_samp(tick), 2) AS v, round(stddev_pop(tick), 2) AS s, count(*) AS n FROM
  clock GROUP BY site ORDER BY site;
