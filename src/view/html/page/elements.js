// SPDX-License-Identifier: GPL-2.0
// Making elements. Strings only ever become text nodes, so no name can turn into markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean>} attributes
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, attributes = {}, ...children) {
	const made = document.createElement(tag);

	for (const [name, value] of Object.entries(attributes))
		made.setAttribute(name, String(value));
	for (const child of children)
		if (child)
			made.append(child);
	return made;
}

/** @param {Name} name @returns {HTMLElement} */
function nameElement(name) {
	return element('code', {}, data.names[name]);
}

/** What splat prints. It can be scrolled by keyboard.
 * @param {?string} [text] @returns {Child} */
function printedText(text) {
	return text && element('pre', { tabindex: 0 }, text);
}

/** Puts a box across its parent, both figures from 0 to 1.
 * @param {HTMLElement} box @param {number} left @param {number} width @returns {HTMLElement} */
function place(box, left, width) {
	box.style.left = `${100 * left}%`;
	box.style.width = `${100 * width}%`;
	return box;
}

/** Runs what a key stands for, in place of the browser's own use of it.
 * @param {HTMLElement} target @param {Record<string, () => void>} actions @returns {void} */
function onKeys(target, actions) {
	target.addEventListener('keydown', event => {
		if (!actions[event.key] || event.altKey || event.ctrlKey || event.metaKey)
			return;
		event.preventDefault();
		actions[event.key]();
	});
}
