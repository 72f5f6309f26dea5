from support.books import BANK, BOOKS
from support.rpc import Client


def test_the_api_pages_through_matches_and_streams_them(site):
    site.darpan.save({**BANK, "id": "books"})
    output = site.darpan.run(saved_run="books", **BOOKS)["output"]["id"]
    client = Client(site.address, site.darpan.add_user("reader", "viewer"))
    (match,) = client("get#GeneratedOutputMatches", fileName=output, passId="deposits")["matches"]
    assert (match["match"], match["left"], match["right"]) == (2, [2], [2, 3])
    assert client.download(f"{output}.matches.csv").text.splitlines()[1].startswith('1,"invoice","left",1,')
