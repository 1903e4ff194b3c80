CREATE TABLE meter (id INTEGER, zone INTEGER);
INSERT INTO meter SELECT i - 250, i % 4 FROM range(500) r(i);
CREATE TABLE reading (meter_id BIGINT, kwh INTEGER);
INSERT INTO reading SELECT CASE WHEN i % 10 = 0 THEN 4294967296 + i - 250 ELSE i - 250 END, i FROM
  range(600) r(i);

SELECT m.zone, count(*) AS n, min(r.meter_id) AS lo, max(r.kwh) AS hi FROM meter m JOIN reading r ON
  r.meter_id = m.id GROUP BY m.zone ORDER BY m.zone;
