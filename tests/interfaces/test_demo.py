import re

from engine.cli import demo, tpch
from engine.cli.demo_scenes import PLANS

SHAPES = (
    r"HashAgg.*\n.*HashToRandomExchange.*\n.*HashAgg",
    r"HashJoin(.*\n)+.*BroadcastExchange",
    r"HashJoin.*\n.*HashToRandomExchange(.*\n)+.*HashToRandomExchange",
)


def test_each_scene_shows_the_plan_that_its_title_names(con, tmp_path):
    tpch.generate(tmp_path / "tables", demo.SCALE, demo.PARTS)
    con.register_dir(tmp_path / "tables")
    con.sql("SET exec.partitions = 2")
    for scene, shape in zip(PLANS, SHAPES, strict=True):
        assert re.search(shape, con.explain(scene.sql)), scene.title
