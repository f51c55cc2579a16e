"""How a waiting request is printed where nobody can be asked."""


def test_a_preview_keeps_its_lines_and_none_can_pass_for_a_command(sh):
    sh.app(r'send_mail.preview = lambda: "-old\r\n+\tnew\x1b[2J\n  approve  this\n"')
    shown = sh("run app.py:agent Write").err.partition("  preview\n")[2].partition("  why")[0]
    lines = [r"-old\u000d", "+\tnew\\u001b[2J", "  approve  this"]
    assert shown == "".join(f"{' ' * 11}{line}\n" for line in lines)
