// Runs before the page is drawn, so that it never flashes in the other theme.
{
  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem("aioqueue-theme") ?? "system";

  addEventListener("DOMContentLoaded", () => {
    const button = document.getElementById("theme");
    button.hidden = false;
    button.addEventListener("click", () => {
      const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
      const shown = root.dataset.theme === "system" ? system : root.dataset.theme;
      const other = shown === "dark" ? "light" : "dark";
      root.dataset.theme = other === system ? "system" : other;
      localStorage.setItem("aioqueue-theme", root.dataset.theme);
    });
  });
}
