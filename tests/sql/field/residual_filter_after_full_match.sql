CREATE TABLE ticket (id INTEGER, seat INTEGER, code VARCHAR);
INSERT INTO ticket SELECT i, CASE WHEN i % 11 = 0 THEN NULL ELSE 10 + i % 30 END, 'T' || CAST(i * 7
  AS VARCHAR) FROM range(500) r(i);

SELECT id, seat, code FROM ticket WHERE id >= 0 AND seat >= 10 AND code LIKE '%77%' ORDER BY id;
