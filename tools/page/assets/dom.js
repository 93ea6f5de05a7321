// Makes elements. Strings only ever become text nodes, so nothing from the program can be markup.
/* exported byId, make, makeLink, fill, lightRow, scrollToRow */
"use strict";

/** @typedef {string | Node | false | 0 | undefined} Child */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Replaces an element's children with those of these that are there.
 * @param {HTMLElement} element
 * @param {Child[]} children
 */
function fill(element, children) {
  const fragment = new DocumentFragment();
  for (const child of children) if (child) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...Child} children
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  return fill(element, children);
}

/**
 * @param {() => void} follow
 * @param {...Child} children
 */
function makeLink(follow, ...children) {
  const link = make("button", "link", ...children);
  link.onclick = (event) => {
    event.stopPropagation();
    follow();
  };
  return link;
}

/**
 * Scrolls a row's panel to it. The page itself stays where it is.
 * @param {Element | undefined} row
 */
function scrollToRow(row) {
  if (!(row instanceof HTMLElement) || !row.parentElement) return;
  const panel = row.parentElement;
  const top = row.offsetTop - panel.scrollTop;
  if (top < 40 || top + row.offsetHeight > panel.clientHeight - 40) panel.scrollTop = row.offsetTop - panel.clientHeight / 3;
}

/** @param {Element | undefined} row */
function lightRow(row) {
  row?.classList.add("current");
  scrollToRow(row);
}
