CREATE TABLE ledger (book INTEGER, amount BIGINT);
INSERT INTO ledger SELECT i % 2, CASE WHEN i % 2 = 0 AND i >= 100 THEN -4000000000000000000 + i ELSE
  4000000000000000000 + i END FROM range(200) r(i);

SELECT book, CAST(sum(amount) AS VARCHAR) AS total, avg(amount) > 1000000 AS large FROM ledger GROUP
  BY book ORDER BY book;
