// Elements are built from values and never from markup, so whatever a message holds stays text.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? '' : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child));
  return element;
}

// html('p.big.bad', ...) makes an element with classes. Attributes may come first; a child that is falsy is left out.
export function html(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  return fill(document.createElement(tag || 'div'), {class: classes.join(' ') || null, ...attributes}, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

// update makes an element's children like the fresh ones. It touches only what differs,
// so that a selection, a scroll position and an opened section outlast it.
export function update(parent, fresh) {
  fresh.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) {
      parent.append(node);
    } else if (old.nodeName !== node.nodeName || old.id !== node.id) {
      old.replaceWith(node);
    } else if (node.nodeType === Node.TEXT_NODE) {
      if (old.data !== node.data) old.data = node.data;
    } else {
      updateAttributes(old, node);
      update(old, [...node.childNodes]);
    }
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
}

function updateAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === 'open' || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}
