CREATE TABLE visit (shop INTEGER, guest VARCHAR, till VARCHAR, spent INTEGER);
INSERT INTO visit SELECT CASE WHEN i % 5 = 4 THEN NULL ELSE i % 5 END, 'g' || CAST(i % 37 + (i % 5)
  * (i % 3) AS VARCHAR), CASE WHEN i % 5 = 2 THEN NULL ELSE 't' || CAST(i // 90 AS VARCHAR) END,
  CASE WHEN i < 250 AND i % 2 = 0 THEN NULL ELSE i END FROM range(600) r(i);

SELECT shop, count(DISTINCT guest) AS guests, count(DISTINCT till) AS tills, count(*) AS n,
  round(avg(spent), 3) AS mean FROM visit GROUP BY shop ORDER BY shop NULLS LAST;
