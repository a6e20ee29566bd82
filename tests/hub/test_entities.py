from metadata_assets.config.model import Config
from metadata_assets.hub.entities import entities_to_wait_for


def test_links_order_the_entities_without_closing_a_circle():
    def linking_to(*targets):
        links = {target: {"column": "c", "entity": target, "source": "s.t"} for target in targets}
        return {"kind": "person", "tables": [{"table": "s.t", "fields": {"n": "name"}, "links": links}]}

    entities = {"staff": linking_to("staff", "unit"), "unit": linking_to("staff"), "site": linking_to("unit")}
    assert entities_to_wait_for(Config(entities=entities)) == {
        "staff": {"unit"},
        "unit": set(),
        "site": {"unit"},
    }
