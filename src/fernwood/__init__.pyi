from . import dask as dask
from . import export as export
from . import flavors as flavors
from . import learners as learners
from . import opencv as opencv
from . import plot as plot
from . import ransac as ransac
from ._page.report import report as report
from ._report.description import describe as describe
from ._report.evaluation import evaluate as evaluate
from .export._shap import explain as explain
from .storage import load as load
from .storage import save as save
from .tabular.adaboost import AdaBoostClassifier as AdaBoostClassifier
from .tabular.adaboost import AdaBoostRegressor as AdaBoostRegressor
from .tabular.bagging import BaggingClassifier as BaggingClassifier
from .tabular.bagging import BaggingRegressor as BaggingRegressor
from .tabular.boosting import BoostingClassifier as BoostingClassifier
from .tabular.converted import ConvertedClassifier as ConvertedClassifier
from .tabular.converted import ConvertedRegressor as ConvertedRegressor
from .tabular.converted import convert as convert
from .tabular.ferns import RandomFernsClassifier as RandomFernsClassifier
from .tabular.forests import ExtraTreesClassifier as ExtraTreesClassifier
from .tabular.forests import ExtraTreesRegressor as ExtraTreesRegressor
from .tabular.forests import RandomForestClassifier as RandomForestClassifier
from .tabular.forests import RandomForestRegressor as RandomForestRegressor
from .tabular.gradient_boosting import GradientBoostingClassifier as GradientBoostingClassifier
from .tabular.gradient_boosting import GradientBoostingRegressor as GradientBoostingRegressor
from .tabular.hist_gradient_boosting import (
    HistGradientBoostingClassifier as HistGradientBoostingClassifier,
)
from .tabular.hist_gradient_boosting import (
    HistGradientBoostingRegressor as HistGradientBoostingRegressor,
)
from .tabular.ransac import RANSACRegressor as RANSACRegressor
from .tabular.sequences import SequenceClassifier as SequenceClassifier
from .tabular.trees import DecisionTreeClassifier as DecisionTreeClassifier
from .tabular.trees import DecisionTreeRegressor as DecisionTreeRegressor
from .tabular.trees import ExtraTreeClassifier as ExtraTreeClassifier
from .tabular.trees import ExtraTreeRegressor as ExtraTreeRegressor
from .vision.cascade import CascadeDetector as CascadeDetector
from .vision.classifier import ImageClassifier as ImageClassifier
from .vision.faces import face_detector as face_detector
from .vision.hough import HoughForestDetector as HoughForestDetector
from .vision.keypoints import KeypointFerns as KeypointFerns
from .vision.pixels import PixelForest as PixelForest
from .vision.tracker import Tracker as Tracker
from .vision.video import read_video as read_video
