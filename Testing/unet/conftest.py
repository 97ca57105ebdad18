from importlib.util import find_spec

collect_ignore_glob = (
    [] if find_spec("torch") else ["training", "test_model_file.py", "test_network.py", "test_runner.py"]
)
