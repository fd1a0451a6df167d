import json
import re
from pathlib import Path

import funduscope
from funduscope import Clinic, Eye, Query, Store
from funduscope.photo.sample import sample_photo

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_api_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for eye in Eye:
        Path(f"10_{eye}.jpg").write_bytes(sample_photo(eye).data)
    exec("\n".join(blocks("api.md", "python")), {})
    assert Path("report.pdf").read_bytes().startswith(b"%PDF")
    assert json.loads(Path("report.json").read_bytes())["resourceType"] == "Bundle"
    (visit,) = Clinic.as_owner(Store(Path("records"))).visits(Query())
    assert [reason.tag for reason in visit.review.reasons] == ["oedema:left", "dr:left"]


def test_the_api_page_has_every_name_that_is_offered():
    page = (DOCS / "api.md").read_text("utf-8")
    for name in funduscope.__all__:
        assert getattr(funduscope, name)
        assert re.search(rf"\b{name}\b", page), name


def test_the_json_example_has_the_results_keys(screener):
    example = json.loads(blocks("screening.md", "json")[0])
    result = screener.screen(sample_photo()).to_dict()
    assert set(example) <= set(result)
    for name, finding in example["eyes"]["left"].items():
        assert name == "photos" or set(finding) == set(result["eyes"]["left"][name])


def test_every_link_leads_somewhere():
    for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md", DOCS.parent / "CHANGELOG.md"):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                slugs = {
                    re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
                }
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"
