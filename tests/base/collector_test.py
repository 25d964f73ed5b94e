"""`import jax` leaves the garbage collector as the program had it."""

from tests.support import run_python


def test_the_collector_runs_and_nothing_stays_frozen():
    code = """
        import gc, weakref
        class Node: pass
        dead, alive = Node(), Node()
        dead.self, alive.self = dead, alive
        references = weakref.ref(dead), weakref.ref(alive)
        del dead
        before = gc.get_threshold(), gc.get_freeze_count()
        import jax
        assert gc.isenabled() and gc.get_threshold() == before[0]
        assert gc.get_freeze_count() <= before[1]
        del alive
        gc.collect()
        print([reference() for reference in references])
    """
    assert run_python(code) == "[None, None]"


def test_a_disabled_collector_stays_disabled():
    assert run_python("import gc; gc.disable(); import jax; print(gc.isenabled())") == "False"


def test_frozen_objects_stay_frozen():
    code = """
        import gc
        mine = []
        gc.freeze()
        import jax
        print(any(x is mine for x in gc.get_objects()))
    """
    assert run_python(code) == "False"


def test_a_failed_import_restores_the_collector():
    code = """
        import gc, sys
        sys.modules["ml_dtypes"] = None
        try:
            import jax
        except ImportError:
            print(gc.isenabled())
    """
    assert run_python(code) == "True"
