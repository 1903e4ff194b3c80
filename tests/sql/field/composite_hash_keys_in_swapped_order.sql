CREATE TABLE shelf (aisle INTEGER, bay INTEGER);
INSERT INTO shelf SELECT i // 20, i % 20 FROM range(400) r(i);
CREATE TABLE stock (bay INTEGER, aisle INTEGER, units INTEGER);
INSERT INTO stock SELECT i % 19, i % 17, i FROM range(500) r(i);
CREATE TABLE pick (bay INTEGER, aisle INTEGER);
INSERT INTO pick SELECT i % 13, i % 11 FROM range(450) r(i);

SELECT s.aisle, count(*) AS n, max(k.units) AS most FROM shelf s JOIN (SELECT aisle, bay, max(units)
  AS units FROM stock GROUP BY aisle, bay) k ON k.bay = s.bay AND k.aisle = s.aisle JOIN pick p ON
  p.aisle = k.aisle AND p.bay = s.bay GROUP BY s.aisle ORDER BY s.aisle;
