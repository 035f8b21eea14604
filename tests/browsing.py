"""Checks of a page as a browser lays it out."""

_CUT_TEXT = """() => {
  const faults = [], range = document.createRange();
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, parent = node.parentElement;
    if (!parent.checkVisibility()) continue;
    const frame = parent.closest(".band, .subject, td, th, svg, main").getBoundingClientRect();
    for (const word of node.data.matchAll(/\\S+/g)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const parts = [...range.getClientRects()];
      const outside = parts.some(
        (part) => part.left < frame.left - 1 || part.right > Math.min(frame.right, innerWidth) + 1
      );
      const isNumber = /^[-+−<±(]*[\\d.,%)]+$/.test(word[0]);
      if (outside || (isNumber && parts.length > 1)) faults.push(word[0]);
    }
  }
  return faults;
}"""


def cut_text(page):
    """Words that leave their cell or the screen, and numbers that are split over two lines."""
    return page.evaluate(_CUT_TEXT)
