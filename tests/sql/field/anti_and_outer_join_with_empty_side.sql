CREATE TABLE member (id INTEGER);
INSERT INTO member SELECT i FROM range(200) r(i);
CREATE TABLE fine (member_id INTEGER, cents INTEGER);
INSERT INTO fine SELECT i, i * 10 FROM range(300) r(i);

SELECT count(*) AS n, count(f.cents) AS matched, max(f.cents) AS top FROM member m LEFT JOIN (SELECT
  * FROM fine WHERE cents % 10 = 3) f ON f.member_id = m.id WHERE NOT EXISTS (SELECT 1 FROM fine g
  WHERE g.member_id = m.id AND g.cents % 10 = 7);
