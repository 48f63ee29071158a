from intentcast.errors import UserError


def test_no_message_holds_a_password_or_a_token_from_a_uri():
    error = UserError("No files at sftp://ann:p@ss@files.example/logs?token=secret . Ask ann@example.com?")

    assert str(error) == "No files at sftp://files.example/logs . Ask (hidden)?"
