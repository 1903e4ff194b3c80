CREATE TABLE sensor (id INTEGER, volts DOUBLE);
INSERT INTO sensor SELECT i, CASE WHEN i % 97 = 5 THEN CAST('nan' AS DOUBLE) ELSE CAST(12 AS DOUBLE)
  END FROM range(400) r(i);

SELECT 'above' AS kind, count(*) AS n FROM sensor WHERE volts > 50 UNION ALL SELECT 'differs',
  count(*) FROM sensor WHERE volts <> 12 UNION ALL SELECT 'at most', count(*) FROM sensor WHERE
  volts <= 12 UNION ALL SELECT 'max is nan', CASE WHEN isnan(max(volts)) THEN 1 ELSE 0 END FROM
  sensor ORDER BY 1;
