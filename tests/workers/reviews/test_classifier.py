import numpy as np
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks import datasets
from benchmarks.reviews import Pooling, balanced_accuracy, topic
from workers.reviews import ReviewClassifier
from workers.reviews.classifier import METHODS
from workers.reviews.features import NGrams


def accuracy(model, seeds=2, labels=20, **case):
    return balanced_accuracy(model, datasets.sentences(), labels=labels, seeds=seeds, **case)


@pytest.mark.parametrize("positive", [0.5, 0.9])
def test_twenty_labels_and_another_domain_beat_pooling(data, positive):
    pooled = accuracy(Pooling(), positive=positive)
    assert accuracy(ReviewClassifier(), positive=positive) >= max(74.5, pooled + 2)


def test_a_source_of_noise_costs_little(data):
    alone = accuracy(ReviewClassifier(), source="none")
    assert accuracy(ReviewClassifier(), source="shuffled") >= alone - 3


def test_the_papers_method_learns_from_the_source(data):
    assert accuracy(ReviewClassifier("tl-svm"), seeds=1) >= 65


def test_thirty_examples_teach_a_topic_and_its_share_is_near_the_truth(data):
    found = topic(seeds=5)
    assert found["balanced accuracy"] >= 75
    assert abs(found["share shown"] - found["true share"]) <= 5


def test_a_source_is_judged_by_its_order_and_not_by_its_border():
    source = [f"{word} {n}" for n in range(20) for word in ("superb room", "dirty book")]
    # Every target text has the word that the source knows only from complaints.
    texts = [f"{word} book book book {n}" for n in range(30) for word in ("superb", "dirty")]
    y = np.array([1, 0] * 30)
    known = np.where((y == 1) | (np.arange(60) < 6), y, -1)
    assert ReviewClassifier().fit(texts, known, source, [1, 0] * 20).used_source_.all()
    assert not ReviewClassifier().fit(texts, y, source, [0, 1] * 20).used_source_.any()


def test_hashed_n_grams_equal_scikit_learns():
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(["late", "a", "très", "bon!", "x2"], 6)) for _ in range(20)]
    words = TfidfVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char", ngram_range=(2, 5), sublinear_tf=True)
    parts = words.fit_transform(texts), letters.fit_transform([f" {text} " for text in texts])
    ours = NGrams(rich=True).fit_transform(texts)
    expected = sum(part @ part.T for part in parts) / 2
    assert np.allclose((ours @ ours.T).toarray(), expected.toarray())


@pytest.mark.parametrize("method", METHODS)
class TestEachMethod:
    def test_chinese(self, method):
        texts = ["质量很好", "非常好用", "服务好", "质量太差", "差评不买", "服务很差"]
        model = ReviewClassifier(method).fit(texts, [1, 1, 1, 0, 0, 0])
        assert model.predict(["东西好", "东西差"]).tolist() == [1, 0]

    def test_several_labels_a_text(self, method):
        texts = ["came late", "fake brand", "late and fake", "all fine", "late again"]
        model = clone(ReviewClassifier(method)).fit(
            texts, [[1, 0], [0, 1], [1, 1], [0, 0], [-1, -1]]
        )
        assert model.predict(["fake and late", "fine"]).tolist() == [[1, 1], [0, 0]]

    def test_named_classes(self, method):
        model = ReviewClassifier(method).fit(
            ["bad", "meh", "good", "so"], ["no", "maybe", "yes", -1]
        )
        assert model.predict(["good", "meh"]).tolist() == ["yes", "maybe"]

    def test_a_source_alone(self, method):
        model = ReviewClassifier(method).fit(["bad day"], [-1], ["bad", "good"], [0, 1])
        assert model.predict(["bad", "good"]).tolist() == [0, 1]

    def test_one_class_and_empty_texts(self, method):
        assert ReviewClassifier(method).fit(["a", ""], [7, -1]).predict(["", "b"]).tolist() == [
            7,
            7,
        ]
        assert ReviewClassifier(method).fit(["", "", " "], [1, 1, 0]).predict(
            ["", "x"]
        ).tolist() == [1, 1]

    @pytest.mark.parametrize(
        ("texts", "y", "cause"),
        [
            (["a"], [-1], "no labelled"),
            ([], [], "no labelled"),
            (["a"], [1, 0], "1 texts"),
            ([None], [1], "strings"),
        ],
    )
    def test_bad_input_gets_its_cause(self, method, texts, y, cause):
        with pytest.raises(ValueError, match=cause):
            ReviewClassifier(method).fit(texts, y)


def test_embeddings_need_no_word_in_common():
    pytest.importorskip("sentence_transformers", reason="the embeddings extra is not installed")
    texts = ["wonderful, I love it", "excellent purchase", "terrible, I hate it", "awful purchase"]
    model = ReviewClassifier(embeddings="intfloat/e5-small-v2").fit(texts, [1, 1, 0, 0])
    assert model.predict(["superb", "dreadful"]).tolist() == [1, 0]
