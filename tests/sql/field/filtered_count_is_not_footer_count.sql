CREATE TABLE fare (id INTEGER, cents INTEGER, tip INTEGER);
INSERT INTO fare SELECT i, CASE WHEN i % 13 = 0 THEN NULL ELSE i END, CASE WHEN i < 300 THEN NULL
  ELSE i % 9 END FROM range(500) r(i);

SELECT (SELECT count(*) FROM fare) AS all_rows, (SELECT count(tip) FROM fare) AS tipped, (SELECT
  count(*) FROM fare WHERE cents > 170) AS dear, (SELECT count(*) FROM fare WHERE cents >= 0) AS
  priced, (SELECT count(*) FROM fare WHERE cents > 9000) AS none_left;
