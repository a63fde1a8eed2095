SELECT * FROM readings WHERE level > 2 OR NOT (note <> 'rain');
