CREATE TABLE score (id INTEGER, team INTEGER, heat INTEGER);
INSERT INTO score SELECT i, CASE WHEN i % 17 = 0 THEN NULL ELSE i % 5 END, i % 7 FROM range(210)
  r(i);

SELECT id, row_number() OVER (PARTITION BY team, heat ORDER BY id) AS in_pair, row_number() OVER
  (PARTITION BY team ORDER BY id) AS in_team, count(*) OVER (PARTITION BY heat) AS heat_size,
  row_number() OVER (ORDER BY id DESC) AS overall FROM score ORDER BY id;
