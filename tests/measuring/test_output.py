"""The score is the number that the metric names, in the shapes in which trainers print it."""

import math

import pytest

import enoughdata as ed
from enoughdata._scores.output import read_score

ULTRALYTICS = """
                 Class     Images  Instances      Box(P          R      mAP50  mAP50-95): 100% 1/1
                   all          4         17      0.7      0.8      0.9      0.61
                   cat          3         10      0.1      0.2      0.3      0.4
Speed: 0.2ms preprocess, 3.1ms inference, 0.0ms loss, 1.0ms postprocess per image
Results saved to runs/detect/train2
"""
DETECTRON2 = """
[05/01 10:00:00 d2.evaluation.testing]: copypaste: Task: bbox
[05/01 10:00:00 d2.evaluation.testing]: copypaste: AP,AP50,AP75,APs,APm,APl
[05/01 10:00:00 d2.evaluation.testing]: copypaste: 61.0000,90.0000,70.0000,nan,50.0000,60.0000
"""
LIGHTNING = """
┏━━━━━━━━━━━━━━━━━━━┳━━━━━━━━━━━━━━━━━━━┓
┃    Test metric    ┃   DataLoader 0    ┃
┡━━━━━━━━━━━━━━━━━━━╇━━━━━━━━━━━━━━━━━━━┩
│     test_acc      │       0.61        │
│     test_loss     │       0.9         │
└───────────────────┴───────────────────┘
"""
TRAINER = """
***** eval metrics *****
  epoch                   =        3.0
  eval_accuracy           =       0.61
  eval_runtime            = 0:00:01.52
"""
YOLO_KEYS = "{'metrics/mAP50(B)': 0.9, 'metrics/mAP50-95(B)': np.float64(0.61), 'fitness': 0.7}"


@pytest.mark.parametrize(
    ("output", "metric"),
    [
        ("epoch 1\n0.61", "mAP"),
        ("61%", "mAP"),
        ("tensor(0.6100, device='cuda:0')", "mAP"),
        ("epoch 9: loss=0.2, mAP@0.5: 0.61", "mAP50"),
        ("mAP@0.5: 0.9 mAP@0.5:0.95: 0.61", "mAP"),
        ("WER = 6.1e-1", "wer"),
        ("train acc: 0.99, val acc: 0.61", "accuracy"),
        ("Train: loss 0.1 acc 0.99 | Test: loss 0.4 acc 0.61", "accuracy"),
        ("loss: 0.1 - accuracy: 0.99 - val_loss: 0.4 - val_accuracy: 0.61", "accuracy"),
        ("balanced accuracy: 0.5, top-5 accuracy: 0.9, accuracy: 61%", "accuracy"),
        ("Training finished. Accuracy: tensor(0.6100)", "accuracy"),
        ("{'loss': 0.2, 'eval_loss': np.float64(0.61)}", "loss"),
        ("{'eval_loss': 'nan', 'eval_accuracy': '0.61', 'epoch': '3'}", "accuracy"),
        (
            "INFO {'acc': tensor(0.6100, grad_fn=<MeanBackward0>), 'f1': nan, 'all': array([1, 2])}",
            "accuracy",
        ),
        ("OrderedDict([('bbox', {'AP': 0.61, 'AP50': 0.9, 'APs': nan, 'AP-cat': 0.3})])", "mAP"),
        ("OrderedDict({'bbox': {'AP': 0.9}, 'segm': {'AP': 0.61}})", "segm_mAP"),
        ('{\n "train": {"accuracy": 0.99},\n "test": {"accuracy": 0.61},\n "ok": true\n}', "accuracy"),
        ("[{'test_acc_epoch': 0.61, 'score': 3}]", "accuracy"),
        ('{"score": 0.61, "epoch": 3}', "accuracy"),
        ("Test F1 score: 0.61, accuracy: 0.8", "f1"),
        ("Test AUC score: 0.61", "roc_auc"),
        ("mAP 50: 0.61", "mAP50"),
        ("mAP 50: 0.9, mAP 50-95: 0.61", "mAP"),
        ("mAP (IoU=0.5): 0.61", "mAP50"),
        ("mAP @ 0.5 = 0.61", "mAP50"),
        ("mAP@0.5:0.95 0.61", "mAP"),
        ("f1:0.61", "f1"),
        ("Accuracy on the test data is 0.61", "accuracy"),
        ("accuracy mean: 0.61 std: 0.02", "accuracy"),
        ("acc: 0.99 (train) acc: 0.61 (test)", "accuracy"),
        ("INFO:root:Model accuracy: 0.61", "accuracy"),
        ("2024-05-01 10:00:00,123 - trainer - INFO - accuracy = 0.61", "accuracy"),
        ("[10:00:00] Epoch 3/3 took 2.5s val acc 0.61", "accuracy"),
        ("Trained on 100 items, seed 2 accuracy 0.61", "accuracy"),
        ("[100]\ttraining's auc: 0.99\tvalid_1's auc: 0.61", "roc_auc"),
        ("Epoch 9: 100%|##| 10/10 [00:01<00:00, 9it/s, loss=0.12, v_num=0, val_loss=0.61]", "loss"),
        (YOLO_KEYS, "mAP"),
        (ULTRALYTICS, "mAP"),
        (DETECTRON2, "mAP"),
        (LIGHTNING, "accuracy"),
        (TRAINER, "accuracy"),
    ],
)
def test_scores_as_scripts_print_them(output, metric):
    assert read_score(output, metric) == pytest.approx(0.61)


@pytest.mark.parametrize("output", [YOLO_KEYS, ULTRALYTICS, DETECTRON2])
def test_a_metric_with_an_overlap_names_its_own_number(output):
    assert read_score(output, "mAP@0.5") == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("output", "key"),
    [
        ("loss: 0.2 - accuracy: 0.61", "accuracy"),
        ("Test AUC score: 0.61", "Test AUC score"),
        ("Accuracy with 200 items: 0.61", "Accuracy with 100 items"),
    ],
)
def test_a_key_names_a_score_that_was_refused(output, key):
    assert read_score(output, "accuracy", key) == 0.61


def test_a_score_that_is_no_number_is_not_replaced_by_another():
    assert math.isnan(read_score("{'eval_accuracy': nan, 'accuracy': 0.9}", "accuracy"))


@pytest.mark.parametrize(
    ("output", "metric", "named"),
    [
        ("Epoch 3 done", "mAP", "'Epoch'"),
        pytest.param("acc: 0.5, " * 5000, "accuracy", "There is no score", id="too long"),
        ("", "mAP", "There is no score"),
        ("Saved to runs/7", "mAP", "There is no score"),
        ("mAP: 0,61", "mAP", "There is no score"),
        ('{"eval_loss": 0.3}', "accuracy", "'eval_loss'"),
        ('{"AP50": 0.9, "AP75": 0.7}', "mAP", "'AP50' and 'AP75'"),
        ("mAP: 0.6", "mAP50", "'mAP'"),
        ("bleu1: 0.6", "BLEU", "'bleu1'"),
        ("train accuracy: 0.99", "accuracy", "'train accuracy'"),
        ("accuracy: 0.99 (train)", "accuracy", "'train accuracy'"),
        ("train metrics: {'accuracy': 0.99}", "accuracy", "'train.accuracy'"),
        ("{'train_runtime': '9', 'train_loss': '0.2', 'epoch': '3'}", "loss", "'train_loss'"),
        ("{'loss': '0.2', 'grad_norm': '1.1', 'learning_rate': '1e-05'}", "loss", "training data"),
        ("{'loss': 0.3, 'epoch': 3.0}", "loss", "training data"),
        ("Epoch 10/10, loss 0.2, accuracy 0.99", "accuracy", "training data"),
        ("loss: 0.2 - accuracy: 0.99", "accuracy", "training data"),
        ("32/32 ━━━━ 0s 2ms/step - auc: 0.99 - loss: 0.2", "roc_auc", "training data"),
        ("Epoch 9: 100%|##| 10/10 [00:01<00:00, 9it/s, loss=0.12, v_num=0]", "loss", "training data"),
        ("Test accuracy: 0.621\nTest AUC score: 0.921", "accuracy", "'Test AUC score'"),
        ("F1 score: 0.55", "accuracy", "'F1 score'"),
        ("F1: 0.5, mean: 0.55", "accuracy", "'mean'"),
        ("R2 score: 0.91", "mae", "'R2 score'"),
        ("val_loss mean: 0.41", "accuracy", "'val_loss mean'"),
        ("mAP 50: 0.8", "mAP", "'mAP 50'"),
        ("mAP (IoU=0.5): 0.8", "IoU", "'mAP (IoU=0.5)'"),
        ("AP @[ IoU=0.50 | area=all ] = 0.8", "IoU", "area=all"),
        ("Top 5 test accuracy: 0.9", "accuracy", "'Top 5 test accuracy'"),
        ("Training data AUC score: 0.99, F1: 0.98", "f1", "'Training F1'"),
        ("mAP 50 0.8", "mAP", "'mAP 50'"),
        ("Baseline: accuracy 0.5", "accuracy", "'Baseline: accuracy'"),
        ("Training data accuracy: 0.99", "accuracy", "'Training data accuracy'"),
        ("[100]\ttraining's auc: 0.99", "roc_auc", "training's auc"),
        ("{'val_acc': 0.7, 'test_acc': 0.6}", "accuracy", "could be 'val_acc' and 'test_acc'"),
        ("{'bbox': {'AP': 0.7}, 'segm': {'AP': 0.6}}", "mAP", "could be 'bbox.AP' and 'segm.AP'"),
        ("acc 0.9 acc 0.6", "accuracy", "could be 'acc#1' and 'acc#2'"),
        (ULTRALYTICS, "loss", "'box.mAP50'"),
    ],
)
def test_a_near_miss_is_refused_with_the_keys(output, metric, named):
    with pytest.raises(ed.InputError) as refusal:
        read_score(output, metric)
    assert named in str(refusal.value)
