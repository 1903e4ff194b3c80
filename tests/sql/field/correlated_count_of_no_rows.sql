CREATE TABLE author (id INTEGER);
INSERT INTO author SELECT CASE WHEN i = 11 THEN NULL ELSE i END FROM range(12) r(i);
CREATE TABLE book (author_id INTEGER, pages INTEGER);
INSERT INTO book SELECT CASE WHEN i % 25 = 0 THEN NULL ELSE (i % 4) * 3 END, CASE WHEN i % 4 = 1
  THEN NULL ELSE i END FROM range(200) r(i);

SELECT a.id, (SELECT count(*) + 1 FROM book b WHERE b.author_id = a.id) AS books_plus_one, (SELECT
  max(b.pages) FROM book b WHERE b.author_id = a.id) AS longest FROM author a WHERE (SELECT
  count(b.pages) FROM book b WHERE b.author_id = a.id) = 0 ORDER BY a.id NULLS LAST;
