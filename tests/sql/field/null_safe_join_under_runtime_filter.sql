CREATE TABLE rule (tag VARCHAR, lane INTEGER, fee INTEGER);
INSERT INTO rule VALUES (NULL,1,5),('k3',1,6),(NULL,2,7),('zz',0,8);
CREATE TABLE trip (id INTEGER, tag VARCHAR, lane INTEGER);
INSERT INTO trip SELECT i, CASE WHEN i >= 300 THEN NULL ELSE 'k' || CAST(i % 7 AS VARCHAR) END, i %
  3 FROM range(600) r(i);

SELECT r.fee, count(*) AS n, min(t.id) AS first_id FROM trip t JOIN rule r ON t.lane = r.lane AND
  t.tag IS NOT DISTINCT FROM r.tag GROUP BY r.fee ORDER BY r.fee;
