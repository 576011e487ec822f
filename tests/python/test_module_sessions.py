"""State, buffers, threads, signals and processes, from Python."""

import collections
import gc
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import cli_models
import dunnock
import numpy as np
import pytest
from module_models import ENDLESS, X, accumulator, counter, doubler, run_script
from numpy.testing import assert_array_equal


def test_sessions_keep_state_and_models_do_not():
    model = accumulator()
    session = model.session()
    assert [model.run([2])["y"].item() for _ in range(2)] == [2, 2]
    assert [session.run([2])["y"].item() for _ in range(2)] == [2, 4]
    state = session.state()
    assert state == {"total": 4}
    session.reset()
    assert session.run([1])["y"] == 1
    session.restore(state)
    assert session.run([1])["y"] == 5
    session.restore({"total": [10]})
    assert session.run([1])["y"] == 11
    with pytest.raises(dunnock.InvalidInputError, match='no state "sum"'):
        session.restore({"sum": [1.0]})


def test_state_that_shares_a_name_is_kept_apart():
    nodes = [cli_models.node("RandomUniform", "", y, name="noise", shape=[4]) for y in "yz"]
    model = dunnock.load(cli_models.model(nodes, [], [cli_models.port(y, [4]) for y in "yz"]))
    session, other = model.session(), model.session()
    session.run()
    other.restore(session.state())
    np.testing.assert_equal(other.run(), session.run())
    other.reset()
    other.restore({"noise/draws_1": 7})
    assert other.state() == {"noise/draws": 0, "noise/draws_1": 7}


def test_a_tied_input_is_passed_over():
    session = dunnock.load(cli_models.difference()).session()
    session.tie("y", "a", [10, 20])
    step = np.float32([1, 2])
    assert [session.run(step)["y"].tolist() for _ in range(2)] == [[9, 18], [8, 16]]


def test_plain_arrays_take_the_ports_in_order_and_leave_no_state_in_a_model():
    a, b = np.float32([5, 7]), np.float32([1, 2])
    model = dunnock.load(cli_models.difference())
    for arguments in (a, b), ([a, b],), ((a, b),), ({"b": b, "a": a},), (a, b.tolist()):
        assert model.run(*arguments)["y"].tolist() == [4, 5]
    with pytest.raises(dunnock.InvalidInputError, match="3 inputs are given"):
        model.run(a, b, b)
    assert_array_equal(doubler().run(list(X))["y"], 2 * X)  # The rows of one input.
    total = accumulator()
    assert [total.run(a[:1])["y"].item() for _ in range(2)] == [5, 5]


def test_runs_into_the_callers_arrays():
    session = doubler().session()
    y, same = np.zeros_like(X), np.zeros_like(X)
    session.run_into(X, [y, same])
    assert_array_equal([y, same], [2 * X, X])
    session.run_into({"x": (-X).tolist()}, {"same": memoryview(same)})
    assert_array_equal([y, same], [2 * X, -X])
    session.run_into(3 * X, y)
    assert_array_equal([y, same], [6 * X, -X])


@pytest.mark.parametrize(
    ("buffer", "message"),
    [
        (np.zeros((2, 3)), r"must be float32\[2, 3\], but is float64"),
        (np.zeros((3, 3), np.float32), r"must be float32\[2, 3\], but is float32\[3, 3\]"),
        (np.zeros((3, 2), np.float32).T, "C-contiguous"),
        (np.frombuffer(bytes(24), np.float32).reshape(2, 3), "writable"),
        (list(X), "writable"),
        (collections.deque(X), "writable"),
        (X, "shares memory"),
    ],
)
def test_refuses_buffers_that_it_cannot_fill(buffer, message):
    with pytest.raises(dunnock.InvalidInputError, match=message):
        doubler().session().run_into(X, {"y": buffer})


def test_an_observer_sees_outputs_and_may_stop_the_run():
    session = doubler().session()
    events = []
    session.observe(events.append)
    session.run(X)
    assert (events[0].name, events[0].backend) == ("twice", "cpu")
    assert_array_equal(events[0].outputs[0][1], 2 * X)
    session.observe(lambda event: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        session.run(X)
    session.observe(lambda event: session.reset())
    with pytest.raises(dunnock.InvalidArgumentError, match="middle of a run"):
        session.run(X)
    session.observe(None)
    assert_array_equal(session.run(X)["y"], 2 * X)


def test_a_session_that_its_observer_holds_is_collected():
    session = doubler().session()
    session.observe(lambda event, held=session: None)
    reference = weakref.ref(session)
    del session
    gc.collect()
    assert reference() is None


def test_a_timeout_leaves_the_session_usable():
    model = counter()
    for runner in model, model.session():
        with pytest.raises(TimeoutError):
            runner.run(ENDLESS, timeout=0.01)
        assert runner.run(3, timeout=float("inf"))["count"] == 3


def test_asynchronous_runs_go_in_order():
    session = accumulator().session()
    futures = [session.run_async([1]) for _ in range(20)]
    failed = session.run_async([1, 2])
    assert session.run([1])["y"] == 21
    assert [future.result()["y"].item() for future in futures] == list(range(1, 21))
    assert isinstance(failed.exception(), dunnock.InvalidInputError)


def test_other_threads_go_on_during_a_run_and_can_cancel_it():
    session = counter().session()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(session.run, ENDLESS, timeout=60)
        with pytest.raises(dunnock.InvalidArgumentError, match="a session of its own"):
            while not running.done():
                session.reset()
        session.cancel()
        assert isinstance(running.exception(), dunnock.CancelledError)
    queued = [session.run_async(ENDLESS, timeout=60) for _ in range(2)]
    session.cancel()
    assert all(isinstance(future.exception(), dunnock.CancelledError) for future in queued)
    assert session.run(2)["count"] == 2


def test_many_threads_share_a_model():
    model = accumulator()
    start = threading.Barrier(8)

    def work(number):
        start.wait()
        return {model.run(np.float32([number]))["y"].item() for _ in range(300)}

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [{number} for number in range(8)]


def test_ctrl_c_ends_a_run():
    script = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        session = counter(threads=2).session()
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            session.run(ENDLESS, timeout=60)
        except KeyboardInterrupt as error:
            print(error.__context__, session.run(3)["count"])
    """
    assert run_script(script).stdout == "None 3\n"


def test_a_forked_child_runs_its_parents_model():
    script = """
        model = doubler(threads=2)
        session = model.session()
        rows = np.ones((100_000, 3), np.float32)
        session.run_async(rows).result()
        if os.fork() == 0:
            signal.alarm(60)
            results = model.run(rows), session.run(rows), session.run_async(rows).result()
            print([int(result["y"].mean()) for result in results])
        else:
            print(os.wait()[1])
    """
    assert run_script(script).stdout == "[2, 2, 2]\n0\n"


def test_the_interpreter_ends_quietly_while_threads_run():
    script = """
        import time

        def repeat(runner, trips):
            while True:
                runner.run(trips)

        model = counter()
        observed = model.session()
        observed.observe(lambda event: time.sleep(0.0001))
        for work in (model, 1), (model, 1000), (model, ENDLESS), (observed, ENDLESS):
            threading.Thread(target=repeat, args=work, daemon=True).start()
        time.sleep(0.1)
    """
    assert run_script(script).stderr == ""


def test_the_interpreter_ends_quietly_while_the_extension_calls_python():
    script = """
        import time

        started = threading.Semaphore(0)

        def linger(*_):
            started.release()
            while True:
                time.sleep(0.0001)

        class Slow:
            __index__ = linger

        def branch():
            builder = dunnock.Builder()
            builder.add_if(builder.input("c", bool, []), linger, linger)

        for work in branch, lambda: dunnock.Builder().add_loop(linger), lambda: dunnock.Context(Slow()):
            threading.Thread(target=work, daemon=True).start()
            assert started.acquire(timeout=60)
    """
    assert run_script(script).stderr == ""


def test_a_run_chooses_its_outputs():
    model = doubler()
    session, ran = model.session(), []
    session.observe(lambda event: ran.append(event.name))
    assert list(session.run(X, outputs=["same"])) == ["same"]
    assert list(session.run_async(X.tolist(), outputs="same").result()) == ["same"]
    assert not ran
    for names in ["same", "y"], ("y", "same"), ["y", "y"]:
        outputs = model.run(X, outputs=names)
        assert list(outputs) == list(dict.fromkeys(names))
        np.testing.assert_array_equal(outputs["y"], 2 * X)
    assert list(model.run(X.tolist(), outputs=iter(["y"]))) == ["y"]
    with pytest.raises(dunnock.InvalidInputError, match='no output "z"; it has "y", "same"'):
        model.run(X, outputs=["z"])
    with pytest.raises(dunnock.InvalidArgumentError, match="leave it out"):
        model.run(X, outputs=[])
    with pytest.raises(TypeError, match="outputs: expected a str"):
        model.run(X, outputs=[0])


def test_other_engines_habits_are_told_what_to_write():
    model = doubler()
    outputs = model.run(X)
    with pytest.raises(KeyError, match=r"write outputs\['y'\], or list\(outputs.values\(\)\)\[0\]"):
        outputs[0]
    with pytest.raises(KeyError, match=r"no output 'z' among \['y', 'same'\]"):
        outputs["z"]
    assert type(pickle.loads(pickle.dumps(outputs))) is dict
    with pytest.raises(dunnock.InvalidInputError, match=r"write run\(inputs\)"):
        model.run(None, {"x": X})
    with pytest.raises(dunnock.InvalidInputError, match=r"run\(inputs, outputs=\['y'\]\)"):
        model.session().run(["y"], {"x": X})
