CREATE DATABASE stockhold;
CREATE USER stockhold_server IDENTIFIED BY 'trial' REQUIRE SSL;
CREATE USER stockhold_migrator IDENTIFIED BY 'trial' REQUIRE SSL;
