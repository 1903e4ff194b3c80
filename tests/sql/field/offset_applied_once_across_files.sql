CREATE TABLE runner (bib INTEGER, seconds INTEGER);
INSERT INTO runner SELECT i, (i * 37) % 401 FROM range(400) r(i);
CREATE TABLE lap (bib INTEGER, lap_no INTEGER);
INSERT INTO lap SELECT i // 2 * 3, i % 2 FROM range(260) r(i);

SELECT r.seconds, r.bib, l.lap_no FROM runner r LEFT JOIN lap l ON l.bib = r.bib ORDER BY r.seconds
  DESC, l.lap_no NULLS LAST LIMIT 9 OFFSET 130;
