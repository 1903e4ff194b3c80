CREATE TABLE crate (fruit VARCHAR, kilos INTEGER);
INSERT INTO crate SELECT 'f' || CAST(i % 4 AS VARCHAR), i * 2 FROM range(300) r(i);

SELECT fruit, grouping(fruit) AS g, count(*) AS n, max(kilos) AS heaviest FROM crate WHERE kilos % 2
  = 1 GROUP BY ROLLUP (fruit) ORDER BY g, fruit;
