CREATE TABLE depot (id INTEGER, city VARCHAR);
INSERT INTO depot VALUES (1,'Oslo'),(2,'Lima'),(40,'Pune'),(77,'Cork'),(NULL,'Nowhere');
CREATE TABLE parcel (id INTEGER, depot_id INTEGER);
INSERT INTO parcel SELECT i, CASE WHEN i = 599 THEN 40 WHEN i % 50 = 0 THEN NULL ELSE 1 + i // 200
  END FROM range(600) r(i);

SELECT 'left' AS kind, d.city, count(*) AS n, count(p.id) AS parcels FROM depot d LEFT JOIN parcel p
  ON p.depot_id = d.id GROUP BY d.city UNION ALL SELECT 'full', d.city, count(*), count(p.id) FROM
  depot d FULL JOIN parcel p ON p.depot_id = d.id GROUP BY d.city ORDER BY 1, 2 NULLS LAST;
