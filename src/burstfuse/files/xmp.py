"""XMP: what a photographer said about a picture. Only the properties listed here pass, so no program's edits do."""

import re
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "xmpDM": "http://ns.adobe.com/xmp/1.0/DynamicMedia/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "exifEX": "http://cipa.jp/exif/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
}
PREFIXES = {uri: prefix for prefix, uri in NAMESPACES.items()} | {"http://www.w3.org/XML/1998/namespace": "xml"}
# Ratings, keywords, captions, credits, the lens and time codes; and the names that give a value its structure.
SHAREABLE = (
    *("xmp:Rating", "xmp:Label", "digiKam:ColorLabel", "digiKam:PickLabel"),
    *("dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList", "dc:title", "dc:description", "photoshop:Headline"),
    *("dc:creator", "dc:rights", "xmpRights:*", "photoshop:Credit", "photoshop:Source"),
    *("aux:Lens", "aux:LensInfo", "aux:LensID", "exifEX:LensMake", "exifEX:LensModel"),
    *("xmpDM:*Timecode", "xmpDM:timeFormat", "xmpDM:timeValue", "rdf:*", "xml:lang"),
)
# Places, people and serial numbers.
PRIVATE = (
    *("exif:GPS*", "photoshop:City", "photoshop:State", "photoshop:Country", "Iptc4xmpCore:*", "Iptc4xmpExt:*"),
    *("aux:*SerialNumber", "exifEX:*SerialNumber", "aux:OwnerName", "exifEX:CameraOwnerName"),
)
MOST_BYTES = 16 << 20  # that are searched; an editor's masks can take megabytes
DEEPEST = 8  # levels in a property; a list of places, each with names in several languages, has six
ROOT = re.compile(rb"<(\w+:(?:xmpmeta|xapmeta|RDF))[\s>]")

Properties = dict[str, str]  # each property's XML, by its name


def parse(data: bytes) -> Properties:
    """From the first packet in `data`; empty if there is none, or it is not well formed."""
    data = data[:MOST_BYTES]
    if not (root := ROOT.search(data)):
        return {}
    # The parser starts at the root element, so it sees no DTD, and no entity can be declared.
    body, end, _ = data[root.start() :].partition(b"</" + root[1] + b">")
    try:
        tree = ElementTree.fromstring(body + end)
    except ElementTree.ParseError:
        return {}
    rdf, properties = "{" + NAMESPACES["rdf"] + "}", {}
    for description in next(tree.iter(rdf + "RDF"), tree).findall(rdf + "Description"):
        for element in [*(_simple(*pair) for pair in description.items()), *description]:
            name = _prefixed(element.tag)
            allowed = SHAREABLE if _among(name, SHAREABLE) else SHAREABLE + PRIVATE
            if not name.startswith(("rdf:", "xml:")) and (kept := _filtered(element, allowed, DEEPEST)) is not None:
                properties[name] = ElementTree.tostring(kept, "unicode")
    return properties


def read_sidecar(raw: Path) -> Properties:
    """From IMG_1.CR2.xmp or else IMG_1.xmp, where editors keep what they may not write into the raw."""
    for name in (raw.name + ".xmp", raw.name + ".XMP", raw.stem + ".xmp", raw.stem + ".XMP"):
        with suppress(OSError):
            if (sidecar := raw.with_name(name)).is_file():
                with sidecar.open("rb") as file:
                    return parse(file.read(MOST_BYTES))
    return {}


def text(properties: Properties, name: str) -> str:
    """The value of a simple property; empty if there is none."""
    return "".join(ElementTree.fromstring(_document([properties.get(name, "")])).itertext()).strip()


def simple(name: str, value: str) -> Properties:
    """One property that holds text. XML cannot hold control characters."""
    return {name: ElementTree.tostring(_simple(name, "".join(filter(str.isprintable, value))), "unicode")}


def packet(properties: Properties, *, private: bool, most_bytes: int = MOST_BYTES) -> bytes:
    """Empty if there is nothing to say. The longest properties are left out until the rest fit."""
    chosen = sorted((xml for name, xml in properties.items() if private or _among(name, SHAREABLE)), key=len)
    room, kept = most_bytes - len(_document([])), []
    for xml in chosen:
        room -= len(xml.encode())
        kept += [xml] if room >= 0 else []
    return _document(kept) if kept else b""


def sidecar(properties: Properties, edits: str) -> bytes:
    """`edits` is the XML of further properties, which declare their own namespace."""
    return _document([*(xml for name, xml in properties.items() if _among(name, SHAREABLE)), edits])


def _document(properties: list[str]) -> bytes:
    declarations = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        f'<rdf:RDF {declarations}><rdf:Description rdf:about="">{"".join(properties)}</rdf:Description></rdf:RDF>'
        '</x:xmpmeta><?xpacket end="w"?>'
    ).encode()


def _simple(name: str, value: str) -> Element:
    element = Element(name)
    element.text = value
    return element


def _filtered(element: Element, allowed: tuple[str, ...], depth: int) -> Element | None:
    """A copy with the usual prefixes, of only those parts whose names are `allowed`."""
    if not (depth and _among(name := _prefixed(element.tag), allowed)):
        return None
    copy = _simple(name, "" if len(element) else element.text or "")
    copy.attrib = {_prefixed(key): value for key, value in element.items() if _among(_prefixed(key), allowed)}
    copy.extend([kept for child in element if (kept := _filtered(child, allowed, depth - 1)) is not None])
    return copy


def _prefixed(name: str) -> str:
    """From ElementTree's "{uri}name"."""
    uri, _, local = name.rpartition("}")
    return f"{PREFIXES.get(uri[1:], '')}:{local}"


def _among(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
