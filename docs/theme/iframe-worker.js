// Browsers start no worker from file://, so there the search runs in a hidden frame.
if (location.protocol === "file:") {
  window.Worker = class {
    constructor(src) {
      this.frame = Object.assign(document.createElement("iframe"), { hidden: true });
      const inner = document.body.appendChild(this.frame).contentWindow;
      inner.postMessage = (data) => this.onmessage?.({ data });
      this.ready = new Promise((resolve) => {
        const script = Object.assign(document.createElement("script"), { src });
        script.onload = () => resolve(inner);
        inner.document.body.appendChild(script);
      });
    }

    postMessage(message) {
      const data = structuredClone(message);
      this.ready.then((inner) => inner.onmessage({ data }));
    }

    terminate() {
      this.frame.remove();
    }
  };
}
