import pytest
from pages import README, blocks

CODE = "".join(blocks(README, "r"))


@pytest.mark.r
@pytest.mark.skipif(not CODE, reason="The README shows no R code.")
def test_the_r_blocks_of_the_readme_run_in_order(rscript, tmp_path):
    assert rscript(f"{CODE}\ncat('ran to the end')", tmp_path).endswith("ran to the end")
