import random

from lockgate.memory.readers import read_document


def test_a_new_paragraph_changes_only_the_sections_near_it():
    rng = random.Random(1)
    paragraphs = [" ".join(f"w{rng.randrange(999)}" for _ in range(rng.randrange(20, 60))) for _ in range(300)]

    def sections(paragraphs):
        return {section.text for section in read_document("\n\n".join(paragraphs).encode(), "notes.txt").sections}

    before = sections(paragraphs)
    changed = [
        len(sections([*paragraphs[:at], "New words. " * 20, *paragraphs[at:]]) - before) for at in range(0, 200, 10)
    ]
    assert len(before) > 50
    assert sum(changed) <= 2 * len(changed)
