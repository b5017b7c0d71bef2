import subprocess
import sys

PROGRAM = """
import sys
from fernwood._cli.app import app

app("train table.csv --target y --model forest -o model.fw".split(), standalone_mode=False)
print(sorted({"pandas", "scipy.stats"} & set(sys.modules)))

from sklearn import covariance, preprocessing
from sklearn.metrics import label_ranking_average_precision_score as precision
import numpy as np, pandas, scipy.stats

X = np.random.default_rng(0).normal(size=(40, 2))
normal = preprocessing.quantile_transform(X, n_quantiles=3, output_distribution="normal")
print(precision([[1, 0]], [[0.2, 0.8]]), normal.max().round(), covariance.MinCovDet().fit(X))
"""


def test_training_leaves_out_two_slow_imports_and_what_needs_them_still_works(tmp_path):
    (tmp_path / "table.csv").write_text("x,y\n" + "1,a\n2,b\n" * 20)
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, text=True)
    assert printed.splitlines()[-2:] == ["[]", "0.5 5.0 MinCovDet()"]
