def around(owner, name):
    """Replaces a method with one that is given the original first."""

    def install(mended):
        original = getattr(owner, name)
        setattr(owner, name, lambda *arguments, **named: mended(original, *arguments, **named))

    return install
