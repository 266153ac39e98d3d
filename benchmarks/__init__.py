"""Times the real executables against the sandbox. See docs/performance.md."""
