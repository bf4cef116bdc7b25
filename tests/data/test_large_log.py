import re
import subprocess
import sys
from pathlib import Path


def test_the_benchmark_reads_and_splits_its_log():
    command = [sys.executable, "-m", "benchmarks.large_log", "--scale", "0.001"]
    root = Path(__file__).parents[2]
    printed = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout
    whole, train, refit = (int(count.replace(",", "")) for count in re.findall(r"([\d,]+) saw", printed))
    assert 0 < train < refit < whole
    assert re.search(r"^2,200 lists.*peak memory: [\d.]+ GB$", printed, re.DOTALL)
