"""The supervisor. `categories`, `ink` and `paging` import no Textual, because the pipe uses them too."""
