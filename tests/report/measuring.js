// What a reader sees: each line of text and each mark, with its place, size and colours.
() => {
  const root = document.documentElement;
  const isMark = (element) => element instanceof SVGElement;
  const isShown = (element) =>
    element.checkVisibility() && getComputedStyle(element.parentElement).display !== "none";
  const behind = (element) => {
    for (; element; element = element.parentElement) {
      const paper = element.querySelector(":scope > rect.paper");
      if (paper) return getComputedStyle(paper).fill;
      const colour = getComputedStyle(element).backgroundColor;
      if (colour !== "rgba(0, 0, 0, 0)") return colour;
    }
  };
  const seen = (element, box) => {
    const style = getComputedStyle(element);
    const scale = isMark(element) ? element.getScreenCTM().a : 1;
    return {
      text: element.textContent,
      box: [box.left, box.top, box.right, box.bottom],
      size: parseFloat(style.fontSize) * scale,
      colour: isMark(element) ? style.fill : style.color,
      background: behind(element),
      isLabel: isMark(element),
      scrolls: Boolean(element.closest(".figures")),
    };
  };
  const texts = [];
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  while (walker.nextNode()) {
    range.selectNode(walker.currentNode);
    const box = range.getBoundingClientRect();
    const element = walker.currentNode.parentElement;
    if (box.width && walker.currentNode.data.trim() && isShown(element)) {
      texts.push(seen(element, box));
    }
  }
  const marks = [...document.querySelectorAll("rect:has(title)")];
  return {
    width: root.scrollWidth,
    texts,
    marks: marks.map((mark) => seen(mark, mark.getBoundingClientRect())),
  };
}
