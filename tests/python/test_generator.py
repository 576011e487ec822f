"""Generator, against a NumPy definition of a decoder that has no cache."""

import itertools
import threading

import decoder_models as models
import dunnock
import numpy as np
import pytest
from decoder_models import CONTEXT, greedy, logits_of

PROMPT = [7, 21, 3, 3, 38, 12, 0, 25, 9, 14, 30]
FORMS = {
    "grouped": models.grouped,
    "plain": models.plain,
    "halves": lambda: models.plain(halves=True),
    "recurrent": lambda: models.plain(recurrent=True),
    "uncached": models.uncached,
}


def generator_of(content, backends=None, **options):
    return dunnock.Generator(dunnock.load(content, backends=backends, threads=2), **options)


def assert_follows(generator, ids, count, tolerance=1e-3, **form):
    """Gives the conversation, with the new ids."""
    ids = list(ids)
    for token in generator.generate(ids, count):
        np.testing.assert_allclose(generator.logits, logits_of(ids, **form), atol=tolerance)
        assert token == generator.logits.argmax()
        ids.append(token)
        count -= 1
    assert count == 0
    return ids


@pytest.mark.parametrize("backends", ["cpu,ref", "ref"])
@pytest.mark.parametrize("chunk", [1, 4, 256])
@pytest.mark.parametrize("form", FORMS)
def test_each_turn_is_as_from_a_fresh_generator(form, chunk, backends):
    generator = generator_of(FORMS[form](), backends, chunk=chunk)
    settings = {"recurrent": form == "recurrent", "tolerance": 0.1 if form == "halves" else 1e-3}
    ids = assert_follows(generator, PROMPT, 6, **settings)
    for turn in (ids + [5, 6, 7], ids[:-1], ids[:4] + [1, 2], [39], PROMPT, PROMPT):
        assert_follows(generator, turn, 3, **settings)
    generator.reset()
    assert (generator.cached, generator.logits) == (0, None)
    assert_follows(generator, PROMPT[:2], 2, **settings)


def test_only_what_is_not_cached_is_computed():
    """The limit allows the arithmetic of some ten ids in a run, and the chunks are of more."""
    model = dunnock.load(models.grouped(), limits={"operations": 50_000})
    generator = dunnock.Generator(model)
    ids = []
    for _ in range(4):
        ids = assert_follows(generator, ids + PROMPT[:6], 3)
    ids = assert_follows(generator, ids[:-5] + [1], 1)
    with pytest.raises(dunnock.LimitError, match="operations"):
        next(generator.generate([2, *ids]))
    assert_follows(dunnock.Generator(model, chunk=5), [2, *ids], 1)


def test_ids_are_lazy_and_end_at_a_stop():
    generator = generator_of(models.grouped())
    expected = greedy(PROMPT, 8)
    tokens = generator.generate(np.array([PROMPT]), max_new_tokens=8)
    assert generator.cached == 0
    assert next(tokens) == expected[0] and generator.cached == len(PROMPT)
    stopped = expected[: expected.index(expected[3]) + 1]
    assert list(generator.generate(PROMPT, 8, stop=[expected[3]])) == stopped
    assert list(generator.generate(PROMPT, 0)) == []
    with pytest.raises(dunnock.InvalidArgumentError, match="ended by a later call"):
        next(tokens)


@pytest.mark.parametrize("form", FORMS)
def test_it_stops_at_the_end_of_the_position_table(form):
    generator = generator_of(FORMS[form]())
    assert generator.context_length == CONTEXT
    given = []
    with pytest.raises(dunnock.LimitError, match=f"context length of {CONTEXT}"):
        given.extend(generator.generate([1] * (CONTEXT - 2)))
    assert len(given) == 3
    with pytest.raises(dunnock.LimitError, match=f"{CONTEXT + 1} ids"):
        generator.generate([1] * (CONTEXT + 1))
    assert next(generator.generate([1] * (CONTEXT - 2))) == given[0]
    assert generator_of(FORMS[form](), context_length=9).context_length == 9


@pytest.mark.parametrize(
    ("index", "length"),
    [
        ("at = Min(position_ids, two)", None),
        ("at = Add(two, position_ids)", CONTEXT - 2),
        ("counts = CumSum(attention_mask, one)  at = Sub(counts, one)", CONTEXT),
        ("counts = CumSum(attention_mask, one)  at = Mul(counts, attention_mask)", CONTEXT - 1),
    ],
)
def test_the_context_is_what_the_table_has_room_for(index, length):
    nodes = f"""{index}  offsets = Gather(places, at)
        words = Gather(embeddings, input_ids)  x = Add(words, offsets)  logits = MatMul(x, head)"""
    inputs = "int64[b, n] input_ids, int64[b, n] position_ids, int64[b, n] attention_mask"
    generator = generator_of(models.parsed(inputs, "logits", nodes))
    assert generator.context_length == length
    assert len(list(generator.generate([1] * (length or 2 * CONTEXT), 1))) == 1


@pytest.mark.parametrize("form", ["merged", "with_past", "first"])
def test_an_encoder_and_its_decoders(form):
    first = dunnock.load(models.after_encoder("first")) if form == "with_past" else None
    encoder = dunnock.load(models.encoder())
    generator = generator_of(models.after_encoder(form), encoder=encoder, first_decoder=first)
    with pytest.raises(dunnock.InvalidArgumentError, match="call encode first"):
        generator.generate([0])
    generator.encode([[4, 5, 6]])
    ids = assert_follows(generator, [0, 8], 5, source=[4, 5, 6])
    for turn in (ids + [1, 2, 3], ids[:3], ids + PROMPT, [9]):
        assert_follows(generator, turn, 2, source=[4, 5, 6])
    generator.encode({"input_ids": [[9, 1]], "attention_mask": [[1, 0]]})
    assert_follows(generator, [9], 3, source=[9])
    assert generator.context_length == CONTEXT


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (models.uncached(ids="text"), 'no "input_ids" among the inputs "text"'),
        (models.uncached(logits="guesses"), 'which of the outputs "guesses" is "logits"'),
        (models.after_encoder("first"), '"encoder_attention_mask"; .* an `encoder`'),
        (
            models.parsed("int64[b, n] input_ids, float[1] mood", "logits", "logits = Neg(mood)"),
            r'what to give input "mood", float32\[1\]',
        ),
        (
            models.parsed("int64[1, 8] input_ids", "logits", "logits = Gather(head, input_ids)"),
            "each size dynamic or 1",
        ),
    ],
    ids=["ids", "logits", "encoder", "other", "static"],
)
def test_it_says_what_it_cannot_identify(content, words):
    with pytest.raises(dunnock.UnsupportedError, match=words):
        generator_of(content)


def test_ports_can_be_named():
    names = {"text": "input_ids", "guesses": "logits"}
    assert_follows(generator_of(models.uncached("text", "guesses"), names=names), PROMPT, 2)
    with pytest.raises(dunnock.InvalidArgumentError, match='"text", which is no port'):
        generator_of(models.uncached(), names=names)


def test_wrong_arguments_leave_it_usable():
    generator = generator_of(models.grouped())
    assert_follows(generator, PROMPT, 2)
    for ids in ([], [-1], [*PROMPT, models.IDS], np.ones((2, 2), int)):
        with pytest.raises(dunnock.InvalidInputError):
            next(generator.generate(ids))
    wrong = {"temperature": np.nan, "top_k": 0, "top_p": 0, "max_new_tokens": -1, "suppress": [40]}
    for name, value in wrong.items():
        with pytest.raises(dunnock.InvalidArgumentError, match=name):
            next(generator.generate(PROMPT, **{name: value}))
    with pytest.raises(TypeError):
        generator.generate("text")
    assert_follows(generator, PROMPT, 2)


def test_another_thread_runs_meanwhile_and_can_cancel():
    generator = generator_of(models.looking_up(np.eye(3)))
    tokens = generator.generate([1])
    canceller = threading.Timer(0.01, generator.cancel)
    canceller.start()
    with pytest.raises(dunnock.CancelledError):
        sum(tokens)
    canceller.join()
    assert list(generator.generate([2], 2)) == [2, 2]


def draws(logits, count, **options):
    """Each from the same logits."""
    generator = generator_of(models.looking_up([logits]))
    return [next(generator.generate([0], seed=seed, **options)) for seed in range(count)]


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 0.7},
        {"temperature": 3, "top_k": 4},
        {"top_k": 500},
        {"top_p": 0.8},
        {"temperature": 4, "top_p": 0.6},
        {"temperature": 2, "top_k": 20, "top_p": 0.7},
    ],
    ids=str,
)
def test_samples_have_the_right_distribution(options):
    logits = np.random.default_rng(1).standard_normal(601) * 3
    logits[[5, 600]] = -np.inf, logits.max() - 0.5
    weights = np.exp(logits / options.get("temperature", 1))
    order = np.argsort(-weights)[: options.get("top_k")]
    before = np.cumsum(weights[order]) - weights[order]
    order = order[before < options.get("top_p", 1) * weights[order].sum()]
    counts = np.bincount(draws(logits, 4000, **options), minlength=len(logits))
    assert counts[order].sum() == 4000 and counts[5] == 0
    # Kolmogorov and Smirnov's bound, for one chance in a thousand.
    expected = np.cumsum(weights[order]) / weights[order].sum()
    assert np.abs(np.cumsum(counts[order]) / 4000 - expected).max() < 1.95 / np.sqrt(4000)


def test_a_seed_fixes_the_ids():
    """From equal logits they are the top bits of the C++ standard's mt19937_64, whose 10,000th
    number from this seed is in the standard."""
    generator = generator_of(models.looking_up(np.zeros((256, 256))))
    ids = list(generator.generate([0], 10_000, temperature=1, seed=5489))
    assert ids[-1] == 9981545732273789042 >> 56
    unseeded = [list(generator.generate([0], 20, temperature=1)) for _ in range(2)]
    assert unseeded[0] != unseeded[1]


def test_greedy_takes_the_first_of_the_largest_and_refuses_nan():
    for size, best in itertools.product((1, 127, 128, 1001), (0, -1)):
        logits = np.full(size, -3.0)
        logits[[best, -1]] = -1
        assert draws(logits, 1) == [best % size]
        logits[best] = np.nan
        with pytest.raises(dunnock.InvalidInputError, match="NaN"):
            draws(logits, 1)


def test_suppressed_ids_are_passed_over_but_keep_their_logits():
    generator = generator_of(models.looking_up(np.tile([4, 3, 2, 1], (4, 1))))
    assert list(generator.generate([0], 3, suppress=[0, 0], suppress_first=[1])) == [2, 1, 1]
    assert generator.logits.tolist() == [4, 3, 2, 1]
