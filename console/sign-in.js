import { Failure, token } from "./api.js";
import { h } from "./dom.js";
import { failureNotice, heading, prose } from "./parts.js";

const HELP =
  "The administrator's token is the file `admin.token`, in the host's data folder. A tenant gets " +
  "one from the administrator. For `run --console`, open the link that it printed.";

/**
 * @param {Failure | null} reason
 * @param {(token: string) => Promise<void>} signIn
 * @param {() => void} draw
 * @returns {import("./routes.js").Page}
 */
export function signInPage(reason, signIn, draw) {
  let failure = reason;
  const value = token.get() ?? "";

  /** @param {any} event */
  async function onsubmit(event) {
    event.preventDefault();
    const field = event.target.elements.token;
    try {
      await signIn(field.value.trim());
    } catch (error) {
      failure = Failure.of(error);
      draw();
      field.select();
    }
  }

  // The host's remedy for a wrong token speaks of headers and the command line.
  const refusal = () => (failure?.status === 401 ? { message: failure.message } : failure);
  const field = { id: "token", type: "password", value, required: true, autofocus: true };
  const sketch = () =>
    h(
      "form.card.sign-in",
      { onsubmit },
      heading("Sign in"),
      failureNotice(refusal()),
      h(
        "div.field",
        null,
        h("label", { for: "token" }, "Token"),
        h("input", {
          ...field,
          autocomplete: "current-password",
          "aria-describedby": "token-help",
        }),
      ),
      h("button.primary", null, "Sign in"),
      h("p.help", { id: "token-help" }, prose(HELP)),
    );
  return { title: "Sign in", sketch };
}
