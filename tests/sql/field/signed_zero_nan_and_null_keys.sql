CREATE TABLE gauge (id INTEGER, level DOUBLE);
INSERT INTO gauge SELECT i, CASE i % 6 WHEN 0 THEN CAST('0.0' AS DOUBLE) WHEN 1 THEN CAST('-0.0' AS
  DOUBLE) WHEN 2 THEN CAST('nan' AS DOUBLE) WHEN 3 THEN CAST('-nan' AS DOUBLE) WHEN 4 THEN NULL ELSE
  CAST('2.5' AS DOUBLE) END FROM range(240) r(i);
CREATE TABLE probe (id INTEGER, level DOUBLE);
INSERT INTO probe SELECT i, CASE i % 6 WHEN 0 THEN CAST('0.0' AS DOUBLE) WHEN 1 THEN CAST('-0.0' AS
  DOUBLE) WHEN 2 THEN CAST('nan' AS DOUBLE) WHEN 3 THEN CAST('-nan' AS DOUBLE) WHEN 4 THEN NULL ELSE
  CAST('2.5' AS DOUBLE) END FROM range(18) r(i);

SELECT 'group' AS kind, min(id) AS first_id, count(*) AS n FROM gauge GROUP BY level UNION ALL
  SELECT 'join', g.id % 6, count(*) FROM gauge g JOIN probe p ON g.level = p.level GROUP BY g.id % 6
  UNION ALL SELECT 'negated', g.id % 6, count(*) FROM gauge g JOIN probe p ON g.level = -p.level
  WHERE p.id = 0 GROUP BY g.id % 6 ORDER BY 1, 2;
