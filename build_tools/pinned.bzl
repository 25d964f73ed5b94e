"""What the repository rules share: the Python version, and the call to fetch.py."""

_PYTHON_VERSIONS = ["3.11", "3.12", "3.13", "3.14"]

def python_version(rctx):
    """The Python that the build is for, chosen by HERMETIC_PYTHON_VERSION.

    Args:
      rctx: the repository context.

    Returns:
      The version, such as "3.11".
    """
    version = rctx.getenv("HERMETIC_PYTHON_VERSION") or _PYTHON_VERSIONS[0]
    if version not in _PYTHON_VERSIONS:
        fail("HERMETIC_PYTHON_VERSION is %r. Use one of %s." % (version, _PYTHON_VERSIONS))
    return version

ONLY_WITH = attr.string_list(doc = "Variables that must all be set, or nothing is fetched.")

def fetch(rctx, kind, lock, arguments = []):
    """Installs what `lock` pins.

    Args:
      rctx: the repository context.
      kind: "conda", "wheels" or "sources".
      lock: the label of the lock file, as a string.
      arguments: more arguments for fetch.py.

    Returns:
      The absolute path of the installed folder, or None if the rule's `only_with` is not met.
    """
    if not all([rctx.getenv(name) for name in getattr(rctx.attr, "only_with", [])]):
        return None
    script, lock = Label("//build_tools:fetch.py"), Label(lock)

    # Reading is what makes Bazel fetch again when the file changes.
    rctx.read(lock)
    command, result = ["python3", "-B", rctx.path(script), kind, rctx.path(lock)] + arguments, None

    # Downloads fail now and then. What an attempt has finished is kept for the next.
    for _ in range(3):
        result = rctx.execute(command, timeout = 3600)
        if not result.return_code:
            break
    if result.return_code:
        fail("Could not install %s (status %d):\n%s" % (lock, result.return_code, result.stderr))
    return result.stdout.strip()
