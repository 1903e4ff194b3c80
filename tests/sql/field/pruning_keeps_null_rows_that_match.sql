CREATE TABLE batch (id INTEGER, plant INTEGER);
INSERT INTO batch SELECT i, CASE WHEN i < 250 THEN NULL ELSE 5 + i // 250 END FROM range(750) r(i);

SELECT 'coalesce' AS kind, count(*) AS n FROM batch WHERE coalesce(plant, 0) = 0 UNION ALL SELECT
  'distinct', count(*) FROM batch WHERE plant IS DISTINCT FROM 6 UNION ALL SELECT 'not true',
  count(*) FROM batch WHERE (plant > 6) IS NOT TRUE UNION ALL SELECT 'or', count(*) FROM batch WHERE
  plant = 7 OR id < 10 UNION ALL SELECT 'negated', count(*) FROM batch WHERE NOT (plant = 6) ORDER
  BY 1;
