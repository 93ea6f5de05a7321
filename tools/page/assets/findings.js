// Findings, as cards whose places are links into the source.
/* global byId, fill, formatCount, make, makeLink, plural */
/* exported FindingCards, makePlaceLink */
"use strict";

/**
 * A place is a link only if the page has its source.
 * @param {Trace} trace
 * @param {Place} place
 * @param {() => void} follow
 */
function makePlaceLink(trace, place, follow) {
  return trace.files[place.file ?? -1]?.text ? makeLink(follow, place.label) : make("span", "faint", place.label);
}

class FindingCards {
  /**
   * @param {Story} story
   * @param {Go} go
   */
  constructor(story, go) {
    this.story = story;
    this.go = go;
    this.opened = NaN;
  }

  /**
   * @param {number} index
   * @param {Place} place
   */
  open(index, place) {
    const step = this.story.atMoment(this.story.trace.findings[index]);
    this.go({ view: "steps", step, finding: index, place });
  }

  /**
   * @param {number} index
   * @param {Place} place
   */
  makePlace(index, place) {
    return makePlaceLink(this.story.trace, place, () => this.open(index, place));
  }

  /**
   * The user's frames, with each longer run of a library's between them folded away.
   * @param {number} index
   * @param {Place[]} stack
   */
  makeStack(index, stack) {
    const hasUsers = stack.some((place) => place.isUsers);
    const rows = [];
    for (let first = 0, end = 0; first < stack.length; first = end) {
      const { isUsers } = stack[first];
      while (end < stack.length && stack[end].isUsers === isUsers) end++;
      const frames = stack
        .slice(first, end)
        .map((place) => make("li", isUsers ? "" : "faint", `${place.function} `, this.makePlace(index, place)));
      if (isUsers || !hasUsers || frames.length < 3) {
        rows.push(...frames);
      } else {
        const summary = make("summary", "", `${stack[first].function} and ${frames.length - 1} more in libraries`);
        summary.onclick = (event) => event.stopPropagation();
        rows.push(make("li", "faint", make("details", "", summary, make("ol", "", ...frames))));
      }
    }
    return rows.length > 0 && make("ol", "places stack", ...rows);
  }

  /** @param {number} index */
  makeDetails(index) {
    const { message, explains, related, stack, otherThreads, rule, ruleSource, fix } = this.story.trace.findings[index];
    const places = related.map(({ what, place }) => make("li", "", this.makePlace(index, place), ` ${what}`));
    return [
      make("p", "", message),
      explains && make("p", "bad", explains),
      places.length > 0 && make("ol", "places related", ...places),
      make("p", "", make("b", "", "Fix: "), fix),
      stack.length > 0 && make("p", "", make("b", "", "Stack")),
      this.makeStack(index, stack),
      ...otherThreads.flatMap((other) => [make("p", "", `Meanwhile ${other.what}.`), this.makeStack(index, other.stack)]),
      rule && make("p", "faint", `libuv: ${rule} (${ruleSource}).`),
    ];
  }

  /**
   * @param {number} index
   * @param {boolean} isOpen
   */
  makeCard(index, isOpen) {
    const { severity, code, count, place } = this.story.trace.findings[index];
    const open = () => this.open(index, place);
    const times = count > 1 ? ` (${formatCount(count)} times)` : "";
    const where = place.file === undefined && place.function ? place.function : place.label;
    const title = makeLink(open, make("b", "", `${severity}: ${code}`), " ", make("span", "", `${where}${times}`));
    const card = make("li", `card is-${severity}`, make("h3", "", title), ...(isOpen ? this.makeDetails(index) : []));
    card.onclick = () => getSelection()?.isCollapsed !== false && open();
    return card;
  }

  /** @param {(index: number) => boolean} isOpen */
  makeCards(isOpen) {
    const { findings, findingsLeftOut, ending } = this.story.trace;
    return [
      ...findings.map((_, index) => this.makeCard(index, isOpen(index))),
      findingsLeftOut && make("li", "faint", `uvtrace report --all lists ${plural(findingsLeftOut, "more finding")}.`),
      !findings.length && make("li", "faint", ending ? `No finding says why ${ending}.` : "There are no findings."),
    ];
  }

  /** @param {number} opened an index, or -1 */
  drawBesideSteps(opened) {
    if (opened === this.opened) return;
    this.opened = opened;
    const hadFocus = byId("findings").contains(document.activeElement);
    const card = fill(byId("findings"), this.makeCards((index) => index === opened)).children[opened];
    byId("findings-part").classList.toggle("has-open", opened >= 0);
    byId("findings-part").hidden = !this.story.trace.findings.length;
    if (!(card instanceof HTMLElement)) return;
    byId("findings-part").scrollTop = card.offsetTop - 30;
    if (hadFocus) card.querySelector("button")?.focus({ preventScroll: true });
  }
}
