//! The component's side of the WIT.

mod entry_points;
mod imports;

wit_bindgen::generate!({
    path: ["../../wit/guest", "../../wit/batch"],
    world: "plimsoll:batch/sdk",
    generate_all,
    export_macro_name: "export_world",
});

use entry_points::Component;
export_world!(Component);
