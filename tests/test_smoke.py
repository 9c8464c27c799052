from tests.support import cli


def test_a_real_server_claims_a_file(spawn, sample):
    server = spawn()
    assert server.greet()["serverInfo"]["name"] == "dokoro"
    assert server.file_claim(paths=["a.py"], agent_id="kite").data["claimed"]
    assert "| a.py | kite |" in server.claim_list().text


def test_a_plan_is_worked_through(agent):
    heron = agent("heron")
    heron.plan_create(title="Gift cards", items=["a", "b"])
    assert heron.plan_check(itemIndex=1).field("Progress") == "50% (1/2)"
    assert "unfinished" in heron.plan_validate().text
    heron.question_add(question="why?")
    agent("wren").question_answer(answer="because")
    assert "News: wren answered" in heron.plan_list().text
    assert heron.archive_sweep().text.startswith("Archived 0")


def test_init():
    assert "Created" in cli("init").stdout
