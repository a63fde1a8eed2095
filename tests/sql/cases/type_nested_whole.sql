SELECT * FROM parcels;
