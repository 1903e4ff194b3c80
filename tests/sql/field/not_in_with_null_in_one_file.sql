CREATE TABLE badge (id INTEGER);
INSERT INTO badge SELECT i FROM range(300) r(i);
CREATE TABLE revoked (id INTEGER);
INSERT INTO revoked SELECT CASE WHEN i = 399 THEN NULL ELSE i * 3 END FROM range(400) r(i);

SELECT 'null kept' AS kind, count(*) AS n FROM badge WHERE id NOT IN (SELECT id FROM revoked) UNION
  ALL SELECT 'null removed', count(*) FROM badge WHERE id NOT IN (SELECT id FROM revoked WHERE id IS
  NOT NULL) ORDER BY 1;
