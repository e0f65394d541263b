// Keeps the newest message in view, unless the reader has scrolled up.
import { $ } from "./dom.js";

const NEAR = 80; // pixels
let isAtTheEnd = true;

// The space changes by itself too, as when a phone's keyboard opens or a picture loads.
export function followTheEnd() {
  const box = $("scroller");
  let lastTop = 0;
  box.onscroll = () => {
    const isNear = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR;
    if (isNear || box.scrollTop < lastTop) isAtTheEnd = isNear;
    lastTop = box.scrollTop;
  };
  const sizes = new ResizeObserver(() => isAtTheEnd && scrollToTheEnd());
  for (const part of [box, ...box.children]) sizes.observe(part);
}

export function keepingTheEndInView(change) {
  const box = $("scroller");
  const wasNear = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR;
  change();
  if (wasNear) scrollToTheEnd();
}

export function scrollToTheEnd() {
  isAtTheEnd = true;
  $("scroller").scrollTop = $("scroller").scrollHeight;
}
