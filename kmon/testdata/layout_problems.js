// Returns a sentence for each thing on the page that a reader could not see in full.
(() => {
  const problems = new Set();
  const page = document.documentElement;
  if (page.scrollWidth > page.clientWidth) {
    problems.add(`the page scrolls sideways: it is ${page.scrollWidth} px wide`);
  }

  const boxesOf = (node, start, end) => {
    const range = document.createRange();
    range.setStart(node, start);
    range.setEnd(node, end);
    return [...range.getClientRects()];
  };
  const sticksOut = (box, element) => {
    const bounds = element.getBoundingClientRect();
    return box.left < bounds.left - 1 || box.right > bounds.right + 1;
  };

  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode;
    // Text that leaves a block around it is clipped, is behind a scroll, or runs into its neighbour.
    for (const word of text.data.matchAll(/\S+/g)) {
      const boxes = boxesOf(text, word.index, word.index + word[0].length);
      for (let block = text.parentElement; block; block = block.parentElement) {
        if (getComputedStyle(block).display !== "inline" && boxes.some(box => sticksOut(box, block))) {
          problems.add(`"${word[0]}" does not fit in its ${block.localName}`);
        }
      }
      if (/^[\d,.]+$/.test(word[0]) && boxes.length > 1) {
        problems.add(`the number ${word[0]} is split over two lines`);
      }
    }
  }

  for (const table of document.querySelectorAll("table")) {
    const headings = table.tHead?.rows[0].cells;
    for (const row of headings ? table.tBodies[0].rows : []) {
      for (const cell of [...row.cells].slice(1)) {
        const heading = headings[cell.cellIndex];
        const label = getComputedStyle(cell, "::before").content;
        if (!heading.checkVisibility() && !label.includes(heading.textContent)) {
          problems.add(`a cell under "${heading.textContent}" has the label ${label}`);
        }
      }
    }
  }
  return [...problems];
})()
