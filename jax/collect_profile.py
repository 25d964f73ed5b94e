"""Takes a profile of a running process that has called `jax.profiler.start_server`."""

if __name__ == "__main__":
    from jax._src.debugging.collect_profile import main

    main()
